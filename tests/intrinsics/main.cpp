// Runs each function that the command line names, and prints a digest of its results and of the memory that it used.

extern "C" {
int printf(const char *, ...);
int fflush(void *);
void *dlsym(void *, const char *);

alignas(64) unsigned char memory[256];
static unsigned long state, sum;
bool is_small;

unsigned long next_random() {
  state = state * 6364136223846793005 + 1442695040888963407;
  return is_small ? (state >> 58) - 20 : state ^ state >> 32;
}

void digest(const void *bytes, unsigned long size) {
  for (unsigned long index = 0; index < size; index++) sum = (sum ^ ((const unsigned char *)bytes)[index]) * 0x100000001b3;
}
}

extern "C" int main(int count, char **names) {
  for (int index = 1; index < count; index++) {
    auto check = (void (*)())dlsym((void *)-2, names[index]);
    state = sum = 1;
    for (int round = 0; round < 24; round++) {
      is_small = round % 2;
      for (auto &byte : memory) byte = next_random() & 0xbb;
      check();
      digest(memory, sizeof memory);
    }
    printf("%s %lx\n", names[index], sum);
    fflush(nullptr);
  }
  return 0;
}
