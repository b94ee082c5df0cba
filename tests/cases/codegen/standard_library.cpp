// Containers, strings, streams, virtual bases, run-time types and threads from the C++ library work across modules.
// clang 16 cannot read the SDK's libc++.
//# skip: clang-16
//# compile: -std=c++17
//# stdout: apple=2 fig=1 pear=3
//# stdout: square 6.25 1 42
#include "shape.h"
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <sstream>
#include <thread>
#include <unordered_map>
#include <vector>

int main() {
  std::istringstream input("pear apple fig pear apple pear");
  std::unordered_map<std::string, int> counts;
  for (std::string word; input >> word;) counts[word]++;
  std::vector<std::string> entries;
  for (auto &[word, count] : std::map<std::string, int>(counts.begin(), counts.end()))
    entries.push_back(word + "=" + std::to_string(count));
  std::sort(entries.begin(), entries.end(), std::greater<>());
  std::cout << entries[2] << ' ' << entries[1] << ' ' << entries[0] << std::endl;

  std::shared_ptr<Shape> shape = make_square(2.5);
  int answer = 0;
  std::function<void()> work = [&answer, shape] { answer = 41 + next_ticket() - 1; };
  std::thread(work).join();
  double (Shape::*member)() const = &Shape::area;
  std::cout << dynamic_cast<Named &>(*shape).name() << ' ' << (*shape.*member)() << ' ' << shape->tag << ' ' << answer << '\n';
}
//--- shape.cpp
#include "shape.h"

struct Square : Named, Shape {
  double side;
  explicit Square(double side) : side(side) { tag = next_ticket(); }
  std::string name() const override { return "square"; }
  double area() const override { return side * side; }
};

std::unique_ptr<Shape> make_square(double side) { return std::make_unique<Square>(side); }
//--- shape.h
#include <memory>
#include <string>

struct Base { int tag = 0; virtual ~Base() = default; };
struct Shape : virtual Base { virtual double area() const = 0; };
struct Named : virtual Base { virtual std::string name() const = 0; };
std::unique_ptr<Shape> make_square(double side);

inline int next_ticket() {
  static std::unique_ptr<int> counter = std::make_unique<int>(0);
  return ++*counter;
}
