// Structures pass by value through inlined functions, and lie at odd offsets of a large frame.
//# stdout: 1275 1325 1275 7
#include <stdio.h>
#include "record.h"

int main(int count, char **words) {
    struct { long before; Record records[4]; } frame;
    for (int index = 0; index < 50; index++) frame.records[0].fields[index] = index + count;
    keep(&frame);
    frame.records[1] = bumped(same(frame.records[0]));
    frame.records[2] = same(frame.records[0]);
    frame.records[3] = before_clearing(&frame.records[2]);
    keep(&frame);
    printf("%ld %ld %ld %ld\n", sum(&frame.records[0]), sum(&frame.records[1]), sum(&frame.records[3]),
           sum(&frame.records[2]) + 7);
}
//--- record.h
typedef struct { long fields[50]; } Record;
Record same(Record), bumped(Record), before_clearing(Record *);
long sum(const Record *);
void keep(void *);
//--- record.c
#include "record.h"
Record same(Record record) { return record; }
Record bumped(Record record) {
    record.fields[3] += 50;
    return record;
}
Record before_clearing(Record *record) {
    Record copy = *record;
    *record = (Record){0};
    return copy;
}
//--- opaque.c native
#include "record.h"
void keep(void *pointer) {}
long sum(const Record *record) {
    long total = 0;
    for (int index = 0; index < 50; index++) total += record->fields[index];
    return total;
}
