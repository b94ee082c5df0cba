#include <stdio.h>

int triple(int value);

void greet(int value) { printf("hello %d\n", triple(value)); }
