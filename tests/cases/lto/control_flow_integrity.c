// Checks of control-flow integrity are never dropped, nor handed to a compiler that sees only one module.
//# only: bitcode thinweld x86_64 !distributor !backend-clang
//# compile: -fsanitize=cfi-icall -fno-sanitize-ignorelist -fsplit-lto-unit
//# link: --lto-backend=auto
//# error: control-flow integrity
int (*volatile callback)(void);
int main(void) { return callback(); }
