// Inline and virtual functions, whose counters both modules define and the link must merge.
struct Shape {
  virtual int sides() const { return 0; }
};
struct Triangle : Shape {
  int sides() const override { return 3; }
};
struct Square : Shape {
  int sides() const override { return 4; }
};

inline bool is_odd(long number) { return number > 0 && number % 2 == 1; }

int steps(long number);
const Shape &shape(int number);
