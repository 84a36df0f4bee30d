// Prints what its coroutines do, to be compared with clang's build. What clang gets wrong is only asserted.
#include <coroutine>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <initializer_list>
#include <pthread.h>

#define CHECK(condition) ((condition) ? (void)0 : (std::printf("line %d fails\n", __LINE__), std::exit(1)))

static int live_frames;

// Spoils a frame as it is freed, and aligns it no more than it must.
struct CheckedFrames {
  static void *operator new(std::size_t size) {
    live_frames++;
    return static_cast<char *>(std::aligned_alloc(256, (size + 16 + 255) & -256)) + 16;
  }
  static void operator delete(void *frame, std::size_t size) {
    live_frames--;
    for (std::size_t i = 0; i < size; i++) static_cast<volatile char *>(frame)[i] = 0x5a;
    std::free(static_cast<char *>(frame) - 16);
  }
};

struct Noisy {
  int id;
  Noisy(int id) : id(id) { std::printf("make %d\n", id); }
  Noisy(const Noisy &other) : Noisy(other.id + 100) {}
  ~Noisy() { std::printf("drop %d\n", id); }
};

template <class T, int Alignment = alignof(T)> struct Generator {
  struct promise_type : CheckedFrames {
    alignas(Alignment) T value;
    Generator get_return_object() { return Generator{std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(T next) { value = next; return {}; }
    void return_void() {}
    void unhandled_exception() { throw; }
  };
  std::coroutine_handle<promise_type> handle;
  ~Generator() { handle.destroy(); }
  bool next() { handle.resume(); return !handle.done(); }
  T &value() { return handle.promise().value; }
};

struct Big { long words[6]; };

Generator<double> values(Big big, Noisy copied, long double scale, __int128 wide) {
  Noisy outer(1);
  int table[5] = {3, 1, 4, 1, 5};
  bool is_odd = false;
  for (int *entry = table; entry != table + 5; entry++) {
    Noisy inner(10 + *entry);
    is_odd = !is_odd;
    co_yield double(*entry * scale) + big.words[*entry] + is_odd + long(wide >> 70);
  }
}

Generator<int> throwing() {
  Noisy guard(2);
  try {
    co_yield 1;
    throw 5;
  } catch (int caught) {
    std::printf("caught %d\n", caught);
  }
  co_yield 2;
  throw 7;
}

// Each task goes on with whoever awaits it, by symmetric transfer.
struct Task {
  struct promise_type : CheckedFrames {
    long result = 0;
    std::exception_ptr error;
    std::coroutine_handle<> waiter = std::coroutine_handle<>::from_address(__builtin_coro_noop());
    struct Final : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept { return self.promise().waiter; }
    };
    auto get_return_object() { return std::coroutine_handle<promise_type>::from_promise(*this); }
    std::suspend_always initial_suspend() { return {}; }
    Final final_suspend() noexcept { return {}; }
    void return_value(long value) { result = value; }
    void unhandled_exception() { error = std::current_exception(); }
  };
  std::coroutine_handle<promise_type> handle;
  // A conversion of the result complicates the way out of every suspension.
  Task(std::coroutine_handle<promise_type> handle) : handle(handle) {}
  ~Task() { handle.destroy(); }
  bool await_ready() { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> waiter) { handle.promise().waiter = waiter; return handle; }
  long await_resume() {
    if (handle.promise().error) std::rethrow_exception(handle.promise().error);
    return handle.promise().result;
  }
  long run() { handle.resume(); return await_resume(); }
};

Task leaf(long value) { if (value < 0) throw value; co_return value; }
Task fibonacci(int n) { co_return n < 2 ? n : co_await fibonacci(n - 1) + co_await fibonacci(n - 2); }

// Without tail calls, this overflows the stack.
Task many_transfers() {
  long sum = 0;
  for (long i = 0; i < 600000; i++) sum += co_await leaf(i);
  try { co_await leaf(-3); } catch (long error) { sum += error; }
  co_return sum;
}

// Runs at once, and frees its frame before the ramp makes the result.
struct Eager {
  long id;
  struct Ticket { long id; operator Eager() { return {id}; } };
  struct promise_type : CheckedFrames {
    Ticket get_return_object() { return {42}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { throw; }
  };
};

struct Declines : std::suspend_always { bool await_suspend(std::coroutine_handle<>) { return false; } };
struct Fails : std::suspend_always { void await_suspend(std::coroutine_handle<>) { throw 9; } };

// The coroutine has ended on the other thread by the time that this returns.
struct OtherThread : std::suspend_always {
  void await_suspend(std::coroutine_handle<> self) {
    pthread_t thread;
    auto resume = [](void *frame) -> void * { std::coroutine_handle<>::from_address(frame).resume(); return nullptr; };
    pthread_create(&thread, nullptr, resume, self.address());
    pthread_join(thread, nullptr);
  }
};

Eager hopping(int seed) {
  Noisy local(seed);
  co_await Declines{};
  try { co_await Fails{}; } catch (int error) { seed += error; }
  pthread_t before = pthread_self();
  co_await OtherThread{};
  CHECK(!pthread_equal(before, pthread_self()));
  std::printf("seed %d\n", seed);
}

Eager throwing_at_once() { Noisy local(3); co_await Declines{}; throw 11; }

[[gnu::noinline]] bool is_aligned(void *pointer, int bytes) { void *volatile address = pointer; return std::uintptr_t(address) % bytes == 0; }

Generator<int, 64> aligned() {
  alignas(128) char buffer[3] = {1, 2, 3};
  co_yield is_aligned(buffer, 128);
  co_yield is_aligned(buffer, 128) + buffer[2];
}

[[gnu::noinline]] void spoil(long *word) { *static_cast<volatile long *>(word) = -1; }

// The union's lifetime starts before a suspension, but it needs no place in the frame.
Generator<int> written_after_resuming(int index) {
  for (int sum = 0;;) {
    union { long word; char bytes[8]; } both;
    co_yield sum;
    both.word = 0x0102030405060708 + sum;
    { long other; spoil(&other); }
    sum += both.bytes[index];
  }
}

int main(int count, char **) {
  for (int taken : {0, 2, 9}) {
    auto generator = values({{1, 2, 3, 4, 5, 6}}, Noisy(0), 0.5, __int128(3) << 70);
    for (int i = 0; i < taken && generator.next(); i++) std::printf("%g\n", generator.value());
  }
  {
    auto generator = throwing();
    try {
      while (generator.next()) std::printf("%d\n", generator.value());
    } catch (int error) {
      std::printf("escaped %d, done %d\n", error, generator.handle.done());
    }
  }
  {
    auto generator = written_after_resuming(count > 0);
    for (int i = 0; i < 3 && generator.next(); i++) std::printf("sum %d\n", generator.value());
  }
  std::printf("%ld %ld\n", fibonacci(12).run(), many_transfers().run());
  std::printf("%ld\n", hopping(4).id);
  try { throwing_at_once(); } catch (int error) { std::printf("escaped %d\n", error); }
  CHECK(live_frames == 0);
  if (count > 1) {
    {
      auto generator = aligned();
      CHECK(generator.next() && generator.value() == 1 && is_aligned(&generator.value(), 64));
      CHECK(generator.next() && generator.value() == 4);
    }
    CHECK(live_frames == 0);
  }
}
