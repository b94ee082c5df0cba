// A class that only a stub names is reported by its own name.
//# only: thinweld
//# link: -lobjc
//# error: undefined symbol: _OBJC_CLASS_$_Absent
void *make(void) __asm__("_objc_msgSendClass$new$_OBJC_CLASS_$_Absent");
int main(void) { return !make(); }
