// Options choose which local symbols are listed.
//# only: native chained
//# link: -x
//# no-symbol: _one
//# symbol: _main
//# link: -non_global_symbols_strip_list names.txt
//# no-symbol: _one
//# symbol: _two
//# link: -non_global_symbols_no_strip_list names.txt
//# symbol: _one
//# no-symbol: _two
static volatile int one;
__attribute__((visibility("hidden"))) int two;
int main(void) { return one + two; }
//--- names.txt
_o*
