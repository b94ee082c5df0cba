// Inline assembly on x86-64 gets its operands under every usual constraint and modifier.
//# only: x86_64
//# stdout: ties 2 4 6 8 10 12 14 16 18 20
//# stdout: flags 1 0 1
//# stdout: bytes 3412 12
//# stdout: choices 12 12 96 48 8
//# stdout: symbols 7 30 30 42 6
//# stdout: vectors 11 22 33 44 4045000000000000 9
//# stdout: x87 3.0 12.0 5 0.785
//# stdout: strings hello 5
//# stdout: loop 55 1 36
#include <stdio.h>
typedef int four __attribute__((vector_size(16)));
__attribute__((used)) static int table[3] = {7, 20, 30};
__attribute__((used)) static int answer(void) { return 42; }
volatile long one = 1;

static void ties(void) {
  long a = one, b = 2 * a, c = 3 * a, d = 4 * a, e = 5 * a, f = 6 * a, g = 7 * a, h = 8 * a, i = 9 * a, j = 10 * a;
  __asm__(".irp r, %0, %1, %2, %3, %4, %5, %6, %7, %8, %9\n shlx %10, \\r, \\r\n .endr"
          : "+&r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g), "+r"(h), "+r"(i), "+r"(j)
          : "r"(one)
          : "rcx");
  printf("ties %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld\n", a, b, c, d, e, f, g, h, i, j);
}

static long crowded(void) {
  long sum;
  __asm__("xor %%eax, %%eax\n .irp x, %1, %2, %3, %4, %5, %6, %7, %8\n addq \\x, %%rax\n .endr"
          : "=&a"(sum)
          : "g"(one), "g"(2 * one), "g"(3 * one), "g"(4 * one), "rm"(5 * one), "rm"(6 * one), "g"(7 * one), "g"(8)
          : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13");
  return sum;
}

static inline long shifted(long value, char amount) {
  __asm__("shlq %b1, %0" : "+rm"(value) : "cJ"(amount) : "cc");
  return value;
}

static inline int triangle(int count) {
  int sum = 0;
  __asm__("test %1, %1; jz Ldone%=\n1: add %1, %0\n dec %1\n jnz 1b\nLdone%=:" : "+r"(sum), "+r"(count));
  return sum;
}

int main(void) {
  ties();

  unsigned long sum = -one;
  _Bool carries, is_negative;
  int is_zero;
  __asm__("addq $1, %0" : "+r"(sum), "=@ccc"(carries), "=@ccs"(is_negative), "=@ccz"(is_zero));
  printf("flags %d %d %d\n", carries, is_negative, is_zero);

  unsigned short half = 0x1233 + one;
  unsigned high;
  __asm__("movzbl %h1, %0; xchgb %b1, %h1" : "=&R"(high), "+Q"(half));
  printf("bytes %x %x\n", half, high);

  long either = 5, general = 5, pair[2] = {one, 8}, second;
  __asm__("addq %1, %0" : "+r,m"(either) : "r,r"(7 * one));
  __asm__("subq $%n1, %0" : "+g"(general) : "n"(7));
  __asm__("movq %H1, %0" : "=r"(second) : "o"(pair));
  printf("choices %ld %ld %ld %ld %ld\n", either, general, shifted(3, 5), shifted(3, 3 + one), second);

  int first, by_operand, by_address, called, length;
  __asm__("movl _table(%%rip), %0" : "=r"(first));
  __asm__("movl %1, %0" : "=r"(by_operand) : "m"(table[2]));
  __asm__("movl %a1, %0" : "=r"(by_address) : "r"(&table[1 + one]));
#define CLOBBERS "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "memory", "cc"
  const char *text = "sixths";
  __asm__ volatile("call %P1" : "=a"(called) : "X"(answer) : "rdi", CLOBBERS);
  __asm__ volatile("movq _strlen@GOTPCREL(%%rip), %%rax; call *%%rax" : "=a"(length), "+D"(text) : : CLOBBERS, "xmm0", "xmm1");
  printf("symbols %d %d %d %d %d\n", first, by_operand, by_address, called, length);

  four left = {one, 2, 3, 4}, right = {10, 20, 30, 40};
  long bits;
  int lane;
  __asm__("paddd %1, %0" : "+x"(left) : "xm"(right));
  __asm__("movq %1, %0" : "=r"(bits) : "r"(42.0 * one));
  __asm__("pextrd $0, %1, %0" : "=r"(lane) : "x"((int)(9 * one)));
  printf("vectors %d %d %d %d %lx %d\n", left[0], left[1], left[2], left[3], bits, lane);

  long double root;
  double scaled, angle;
  int rounded;
  __asm__("fsqrt" : "=t"(root) : "0"(9.0L * one));
  for (int round = 0; round < 20; round++) {
    __asm__ volatile("fscale" : "=t"(scaled) : "0"(3.0 * one), "u"(2.0));
    __asm__ volatile("fistpl %0" : "=m"(rounded) : "t"(5.25 * one) : "st");
    __asm__ volatile("fpatan" : "=t"(angle) : "0"(1.0 * one), "u"(1.0) : "st(1)");
  }
  printf("x87 %.1f %.1f %d %.3f\n", (double)root, scaled, rounded, angle);

  char copy[8], *to = copy;
  const char *from = "hello";
  long count = 6;
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
  printf("strings %s %ld\n", copy, to - copy - 1);
  printf("loop %d %d %ld\n", triangle(10 * one), triangle(one), crowded());
}
