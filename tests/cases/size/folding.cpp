// Equal templates are folded by default, with their exception tables; functions whose addresses are compared are not.
//# only: thinweld O2
//# compile: -faddrsig -Os
//# link:
//# stdout: 3 3 7 7 9 8 0 10
//# symbol[native]: __Z5countILi1EEii
//# no-symbol[native]: __Z5countILi2EEii
//# no-symbol[native]: __Z7guardedILi2EEiv
//# symbol[native]: __ZL6secondi
//# link: -no_deduplicate
//# stdout: 3 3 7 7 9 8 0 10
//# symbol[native]: __Z5countILi2EEii
//# link: --icf=safe
//# stdout: 3 3 7 7 9 8 0 10
//# no-symbol: __Z5countILi2EEii
//# no-symbol: __ZL6secondi
//# link: --icf=all
//# stdout: 3 3 7 7 9 8 1 10
#include "check.h"
volatile int sink;
template <int> NOINLINE int count(int n);
template <int N> NOINLINE int step(int n) { return sink = n, count<N>(n - 1) + sink * 0 + 1; }
template <int N> NOINLINE int count(int n) { return n ? step<N>(n) : 0; }
NOINLINE void fail() { throw 7; }
template <int N> NOINLINE int guarded() {
  try { fail(); } catch (int value) { return value; }
  return 0;
}
// These differ only in the type that their exception tables name.
template <class T> NOINLINE int catches() {
  try { fail(); } catch (T) { return 9; }
  return 0;
}
template <int N> int compared(int n) { return n + 1; }
NOINLINE static int first(int n) { return sink = n * 5; }
NOINLINE static int second(int n) { return sink = n * 5; }
int main() {
  printf("%d ", count<1>(OPAQUE(3)));
  printf("%d ", count<2>(OPAQUE(3)));
  printf("%d ", guarded<1>());
  printf("%d ", guarded<2>());
  printf("%d ", catches<int>());
  try { catches<long>(); } catch (int) { printf("8 "); }
  printf("%d ", OPAQUE(&compared<1>) == OPAQUE(&compared<2>));
  int sum = first(OPAQUE(1));
  printf("%d\n", sum + second(OPAQUE(1)));
}
