// With whole-program virtual tables, a file holds two modules, and its code assumes what types its objects have.
//# only: bitcode
//# skip: backend-clang
//# compile: -fwhole-program-vtables -fsplit-lto-unit -fvisibility=hidden
//# stdout: 4 3 7 1
#include "shape.h"

namespace {
struct Square : Shape {
    int sides() const override { return 4; }
};
} // namespace

int main() {
    Square square;
    printf("%d %d %d %d\n", count(square), count(*triangle()), count(square) + triangle()->sides(),
           dynamic_cast<Square *>(triangle()) == nullptr);
}
//--- shape.h
#include <stdio.h>
struct Shape {
    virtual ~Shape() {}
    virtual int sides() const = 0;
};
int count(const Shape &shape);
Shape *triangle();
//--- other.cpp
#include "shape.h"

struct Triangle : Shape {
    int sides() const override { return 3; }
};

[[gnu::noinline]] int count(const Shape &shape) { return shape.sides(); }

Shape *triangle() {
    static Triangle only;
    return &only;
}
