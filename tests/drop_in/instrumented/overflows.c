// Makes the mistake that its argument names.
#include <stdio.h>
#include <string.h>

extern int primes[5];
int read_at(const int *numbers, int index);
void write_at(volatile char *bytes, int index);

int table[3] = {1, 2, 3};

int main(int count, char **arguments) {
  const char *mistake = count > 1 ? arguments[1] : "";
  char bytes[8];
  int *volatile escaped = &table[count - 1];
  table[count] = read_at(primes, strcmp(mistake, "global") ? 4 : 8);
  write_at(bytes, strcmp(mistake, "stack") ? 7 : 8);
  if (!strcmp(mistake, "scope")) {
    int inner[2] = {1, 2};
    escaped = inner;
  }
  if (read_at(escaped, 0) != 1) return 2;
  puts("fine");
}
