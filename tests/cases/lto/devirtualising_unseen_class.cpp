// A subclass in a module that goes to clang is still called. It refers to nothing of its base.
//# only: thinweld bitcode
//# skip: backend-clang
//# skip: distributor
//# compile: -fwhole-program-vtables -fvisibility=hidden -fno-rtti
//# link: --lto-backend=auto
//# stdout: 1 2
#include "animal.h"

struct Seen : Animal {
    int legs() override { return 1; }
};

__attribute__((noinline)) int count(Animal *animal) { return animal->legs(); }

int main() { printf("%d %d\n", count(new Seen), count(unseen())); }
//--- animal.h
#include <stdio.h>

struct Animal {
    virtual int legs() = 0;
};

Animal *unseen();
//--- unseen.cpp
#include "animal.h"

namespace {
struct Unseen : Animal {
    int legs() override { return 2; }
};
} // namespace

Animal *unseen() {
    __asm__(".pushsection __DATA,__data\n.popsection");
    return new Unseen;
}
