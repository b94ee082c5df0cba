// For one module of full LTO, -object_path_lto names the object itself.
//# only: thinweld optimized
//# link: -object_path_lto kept.o
//# tool: llvm-nm kept.o
//--- only.c native -flto=full
int main(void) {}
