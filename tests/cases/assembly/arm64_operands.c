// Inline assembly on arm64 gets its operands under every usual constraint and modifier.
//# only: arm64
//# stdout: ties 2 4 6 8 10 12
//# stdout: fixed 42 123456789abc
//# stdout: flags 1 0 3
//# stdout: atomics 5 12 12 1
//# stdout: symbols 30 20 42 6
//# stdout: vectors 21 42 63 84 3.0 32 4045000000000000
#include <stdio.h>
typedef int four __attribute__((vector_size(16)));
typedef unsigned char eight __attribute__((vector_size(8)));
__attribute__((used)) static int table[3] = {7, 20, 30};
__attribute__((used)) static int answer(void) { return 42; }
volatile long one = 1;

int main(void) {
  long a = one, b = 2 * a, c = 3 * a, d = 4 * a, e = 5 * a, f = 6 * a;
  __asm__(".irp r, %0, %1, %2, %3, %4, %5\n lsl \\r, \\r, %6\n .endr"
          : "+&r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f)
          : "r"(one)
          : "x8", "x19", "lr");
  printf("ties %ld %ld %ld %ld %ld %ld\n", a, b, c, d, e, f);

  // System calls take their number so, and Rust makes an unread output of each register that a call may overwrite.
  register long number __asm__("x16") = 20 + one, link __asm__("x30");
#ifdef __OPTIMIZE__
  register long unread __asm__("x17");
#else
  long unread;
#endif
  __asm__ volatile("add %0, %0, %0\n mov %1, #0\n mov %2, #0" : "+&r"(number), "=r"(unread), "=r"(link));
  long doubled = number;
  long literal;
  __asm__("ldr %0, =0x123456789abc" : "=r"(literal));
  printf("fixed %ld %lx\n", doubled, literal);

  int carries, is_zero, chosen;
#if __clang_major__ >= 17
  __asm__("cmn %2, %3" : "=@cccs"(carries), "=@cceq"(is_zero) : "r"(-one), "I"(2));
#else
  carries = 1, is_zero = 0;
#endif
  __asm__("orr %w0, %w1, %2" : "=r"(chosen) : "rZ"(0), "K"(3));
  printf("flags %d %d %d\n", carries, is_zero, chosen);

  long counter = 5 * one, old, sum, seen;
  int status;
  __asm__ volatile("1: ldaxr %0, %3\n add %1, %0, %4\n stlxr %w2, %1, %3\n cbnz %w2, 1b"
                   : "=&r"(old), "=&r"(sum), "=&r"(status), "+Q"(counter)
                   : "Ir"(7L));
  __asm__ volatile("swpal %2, %0, %1\n dmb ish" : "=r"(seen), "+Q"(counter) : "r"(one) : "memory");
  printf("atomics %ld %ld %ld %ld\n", old, sum, seen, counter);

  int by_name, by_operand;
  __asm__("adrp %x0, _table@PAGE+8\n ldr %w0, [%x0, _table@PAGEOFF+8]" : "=r"(by_name));
  __asm__("adrp %x0, %1@PAGE\n add %x0, %x0, %1@PAGEOFF\n ldr %w0, [%x0, #4]" : "=r"(by_operand) : "S"(table));
  register long result __asm__("x0");
  __asm__ volatile("bl _answer" : "=r"(result) : : "x8", "x9", "lr", "cc");
  int called = result;
  register const char *text __asm__("x0") = "sixths";
  __asm__ volatile("adrp x16, _strlen@GOTPAGE\n ldr x16, [x16, _strlen@GOTPAGEOFF]\n blr x16"
                   : "+r"(text)
                   :
                   : "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16",
                     "x17", "lr", "v0", "v1", "v2", "v3", "v4", "v5", "cc", "memory");
  long length = (long)text;
  printf("symbols %d %d %d %ld\n", by_name, by_operand, called, length);

  four left = {one, 2, 3, 4}, right = {10, 20, 30, 40};
  eight bytes = {15, 15, 15, 15, 15, 15, 15, 14 + one};
  double root;
  long bits;
  __asm__("mla %0.4s, %1.4s, %0.s[1]" : "+w"(left) : "x"(right));
  __asm__("fsqrt %d0, %d1" : "=w"(root) : "w"(9.0 * one));
  __asm__("cnt.8b %0, %0\n addv %b0, %0.8b" : "+w"(bytes));
  __asm__("mov %0, %1" : "=r"(bits) : "r"(42.0 * one));
  printf("vectors %d %d %d %d %.1f %d %lx\n", left[0], left[1], left[2], left[3], root, bytes[0], bits);
}
