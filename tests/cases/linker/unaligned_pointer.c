// An unaligned pointer needs classic fixups.
//# only: thinweld native
//# link:
//# error[chained]: -no_fixup_chains
int target;
struct __attribute__((packed)) { char tag; int *volatile pointer; } packed __attribute__((aligned(8))) = {0, &target};
int main(void) { return packed.pointer != &target; }
