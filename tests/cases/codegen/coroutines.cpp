// Coroutines are split after the link: generators, tasks that hand over to one another, exceptions and early destruction.
//# skip: clang-16
//# compile: -std=c++20
//# stdout: 0 1 1 2 3 5 8 13 21 34 left(fibonacci)
//# stdout: chain 500000500000
//# stdout: kept 7.5 21 3 1234567890123 abcdef 28
//# stdout: left(inner) caught 3 left(outer) 40
//# stdout: left(rethrower) escaped 9 done=1
//# stdout: resumed at once 3
//# stdout: no frame
//# stdout: frames 0
#include "task.h"

static Task<long> chain() {
    long sum = 0;
    for (long index = 1; index <= 1000000; index++) sum += co_await identity(index);
    co_return sum;
}

struct Large {
    long words[7];
};
typedef int Lanes __attribute__((vector_size(16)));

static Task<int> keeps(double number, Large large, Lanes lanes, __int128 wide, bool flag) {
    char text[7] = "abcde";
    char *cursor = text + 5;
    long double extended = number;
    for (int round = 0; round < 3; round++) {
        int scratch[4] = {round, round, round, round};
        fill(scratch);
        extended += co_await identity(scratch[3]);
        lanes += 1;
    }
    *cursor = flag ? 'f' : '?';
    long sum = 0;
    for (long word : large.words) sum += word;
    printf("kept %g %d %d %ld %s %ld\n", (double)extended, lanes[3] * 3, lanes[0], (long)(wide >> 64), text, sum);
    co_return 0;
}

static Task<int> inner() {
    Noisy noisy{"inner"};
    throw (int)co_await identity(3);
}

static Task<int> outer() {
    Noisy noisy{"outer"};
    try {
        co_await inner();
    } catch (int number) {
        printf("caught %d ", number);
    }
    co_return (int)co_await identity(40);
}

static Generator rethrower() {
    Noisy noisy{"rethrower"};
    co_yield 1;
    if (identity(0).run() == 0) throw 9;
}

// It finishes, and so frees its frame, before `await_suspend` returns.
struct AtOnce {
    bool await_ready() { return false; }
    void await_suspend(std::coroutine_handle<> handle) { handle.resume(); }
    void await_resume() {}
};
struct Declines : AtOnce {
    bool await_suspend(std::coroutine_handle<>) { return false; }
};

static bool has_memory = true;
struct Detached {
    bool started;
    struct promise_type {
        static void *operator new(size_t size) noexcept { return has_memory ? Counted::operator new(size) : nullptr; }
        static void operator delete(void *frame, size_t size) { Counted::operator delete(frame, size); }
        static Detached get_return_object_on_allocation_failure() { return {false}; }
        Detached get_return_object() { return {true}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
};

static Detached detached(int count) {
    co_await Declines{};
    count++;
    co_await AtOnce{};
    printf("resumed at once %d\n", count + 1);
}

int main(int count, char **) {
    {
        Generator numbers = fibonacci();
        for (int index = 0; index < 10; index++) printf("%ld ", numbers.next());
    }
    printf("\nchain %ld\n", chain().run());
    keeps(1.5, {{1, 2, 3, 4, 5, 6, 7}}, Lanes{0, 0, 0, 4}, (__int128)1234567890123 << 64, count).run();
    printf("%d\n", outer().run());
    {
        Generator generator = rethrower();
        generator.next();
        try {
            generator.next();
        } catch (int number) {
            printf("escaped %d done=%d\n", number, generator.handle.done());
        }
    }
    if (!detached(count).started) return 1;
    has_memory = false;
    if (!detached(count).started) puts("no frame");
    printf("frames %d\n", Counted::alive);
}
//--- task.h
#include <coroutine>
#include <exception>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Noisy {
    const char *name;
    ~Noisy() { printf(strcmp(name, "fibonacci") ? "left(%s) " : "left(%s)", name); }
};

struct Counted {
    static inline int alive;
    static void *operator new(size_t size) { return alive++, memset(malloc(size), 0x5a, size); }
    static void operator delete(void *frame, size_t size) {
        alive--;
        memset(frame, 0xa5, size);
        __asm__ volatile("" : : "r"(frame) : "memory");
        free(frame);
    }
};

struct Generator {
    struct promise_type : Counted {
        long value;
        Generator get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(long next) { return value = next, std::suspend_always{}; }
        void return_void() {}
        void unhandled_exception() { throw; }
    };
    std::coroutine_handle<promise_type> handle;
    ~Generator() { handle.destroy(); }
    long next() { return handle.resume(), handle.promise().value; }
};

template <class Result> struct Task {
    struct promise_type : Counted {
        Result result;
        std::exception_ptr exception;
        std::coroutine_handle<> waiter = std::noop_coroutine();
        struct Final : std::suspend_always {
            std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> own) noexcept {
                return own.promise().waiter;
            }
        };
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        Final final_suspend() noexcept { return {}; }
        void return_value(Result value) { result = value; }
        void unhandled_exception() { exception = std::current_exception(); }
    };
    std::coroutine_handle<promise_type> handle;
    ~Task() { handle.destroy(); }
    bool await_ready() { return false; }
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> waiter) { return handle.promise().waiter = waiter, handle; }
    Result await_resume() {
        if (handle.promise().exception) std::rethrow_exception(handle.promise().exception);
        return handle.promise().result;
    }
    Result run() { return handle.resume(), await_resume(); }
};

Generator fibonacci();
Task<long> identity(long value);
void fill(int *numbers);
//--- other.cpp
#include "task.h"

Generator fibonacci() {
    Noisy noisy{"fibonacci"};
    for (long current = 0, next = 1;; next += current, current = next - current) co_yield current;
}

Task<long> identity(long value) { co_return value; }

[[gnu::noinline]] void fill(int *numbers) { numbers[3] = numbers[0] + 1; }
