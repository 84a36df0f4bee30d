// A frame of each shape, for stepper.c.
#define APART __attribute__((noinline))

static volatile double reals[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
static volatile long long integers[8] = {1, 2, 3, 4, 5, 6, 7, 8};

APART int touch(volatile char *bytes) { return bytes[0] = 1; }

// Keeps values in all the registers that a callee must save, while `room` is touched.
#define BUSY(room)                                                                                        \
    double a = reals[0], b = reals[1], c = reals[2], d = reals[3], e = reals[4], f = reals[5];            \
    long long p = integers[0], q = integers[1], r = integers[2], s = integers[3], t = integers[4];        \
    double touched = touch(room);                                                                         \
    return ((((touched * a + b) * c + d) * e + f) * (double)(((p * integers[5] + q) * r + s) * t))

APART double small(void) { char room[8]; BUSY(room); }
APART double medium(void) { char room[1000]; BUSY(room); }
APART double probed(void) { char room[20000]; BUSY(room); }
APART double probed_in_a_loop(void) { char room[600000]; BUSY(room); }
APART double realigned(void) { _Alignas(64) char room[100]; BUSY(room); }
APART double grown(int size) { char room[size]; BUSY(room); }
APART double grown_and_realigned(int size) { _Alignas(64) char fixed[8]; char room[size + touch(fixed)]; BUSY(room); }
APART __attribute__((sysv_abi)) double system_v(void) { char room[8]; BUSY(room); }
APART __attribute__((zero_call_used_regs("all-gpr"))) double zeroing(void) { char room[8]; BUSY(room); }

APART double busy_leaf(void) {
    double a = reals[0], b = reals[1], c = reals[2], d = reals[3], e = reals[4], f = reals[5], g = reals[6], h = reals[7];
    return ((((((reals[8] * a + b) * c + d) * e + f) * g + h) * a + b) * c + d) * e + f + g + h;
}

APART int often_frameless(int n) { return n > 1 ? n : often_frameless(n + 1) * (int)integers[n]; }

double subject(int rounds) {
    double total = 0;
    for (int i = 0; i < rounds; i++) {
        total += small() + medium() + probed() + probed_in_a_loop() + realigned() + system_v() + zeroing();
        total += grown(1 + 9000 * i) + grown_and_realigned(5000 * i) + busy_leaf() + often_frameless(i);
    }
    return total;
}
