int triple(int value);

int plugin(void) { return triple(2); }
