// A virtual call becomes direct if every class in the link has the same function there.
//# only: bitcode
//# skip: backend-clang
//# compile: -fwhole-program-vtables -fvisibility=hidden
//# stdout: 7007 4 3 10 21 2 5 8
//# inspect: llvm-objdump --macho -d --dis-symname _tag_of
//# contains[thinweld optimized]: 0x1b5f
#include "shape.h"

namespace {
struct Square : Shape {
    int sides() const override { return 4; }
};

struct Quiet {
    virtual int level() { return 5; }
};
} // namespace

#define APART extern "C" __attribute__((noinline)) int
APART tag_of(const Shape &shape) { return shape.tag(); }
APART sides_of(const Shape &shape) { return shape.sides(); }
APART weight_of(Heavy &heavy) { return heavy.weight(); }
APART level_of(Quiet &quiet) { return quiet.level(); }

// Both branches use one table pointer, and what one assumes says nothing about the other.
APART either(const Shape &shape, bool is_square) {
    return is_square ? static_cast<const Square &>(shape).sides() * 2 : shape.sides() - 1;
}

int main() {
    Square square;
    Quiet quiet;
    volatile bool yes = true;
    int (Shape::*volatile member)() const = &Shape::sides;
    printf("%d %d %d %d %d %d %d %d\n", tag_of(square), sides_of(square), (triangle()->*member)(), weight_of(*anvil()),
           unseen(*triangle()), either(*triangle(), !yes), level_of(quiet), either(square, yes));
}
//--- shape.h
#include <stdio.h>

struct Shape {
    virtual int sides() const = 0;
    virtual int tag() const;
    virtual int secret() const;
};

struct Heavy {
    virtual int weight() = 0;
};

Shape *triangle();
Heavy *anvil();
inline int unseen(const Shape &shape) { return shape.secret() * shape.sides(); }
//--- shape.cpp
#include "shape.h"

int Shape::tag() const { return 7007; }
__attribute__((noinline)) int Shape::secret() const { return 7; }

namespace {
struct Triangle : Shape {
    int sides() const override { return 3; }
};

// The call goes through a thunk, in the second part of the table.
struct Anvil : Triangle, Heavy {
    int kilograms = 10;
    int weight() override { return kilograms; }
};
} // namespace

Shape *triangle() { return new Triangle; }
Heavy *anvil() { return new Anvil; }
