void greet(int value);
int triple(int value);

int main(int count, char **words) {
  greet(triple(count) + 11);
  return 0;
}
