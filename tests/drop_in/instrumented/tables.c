// The sanitizer's record of a variable must live exactly as long as the variable does.
int primes[5] = {2, 3, 5, 7, 11};
int unused[100] = {1};

int read_at(const int *numbers, int index) { return numbers[index]; }
void write_at(volatile char *bytes, int index) { bytes[index] = 1; }
