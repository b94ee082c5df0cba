// -no_pie fixes an executable's address on x86-64. On arm64 the kernel would kill it, so it still slides.
//# only: thinweld native classic
//# link: -no_pie -headerpad 1144 -ignore_optimization_hints
//# warning[arm64]: -no_pie is ignored on arm64
//# inspect: llvm-objdump --macho --private-headers
//# contains[arm64]: TWOLEVEL PIE
//# lacks[x86_64]: PIE
//# contains: __text segname __TEXT addr 0x0000000100001
int zero, *volatile pointer = &zero;
int main(void) { return *pointer; }
