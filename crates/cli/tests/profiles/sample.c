/* The source of `sample.ll`. `version-1.graverprof` has the counts of one run of that, and must never be made anew. */

static int triple(int x) { return 3 * x; }
static int negate(int x) { return -x; }
int (*steps[])(int) = {triple, negate};

__attribute__((noinline)) int never(int x) { return x / 7; }

int main(int count, char **arguments) {
    int sum = 0;
    for (int i = 0; i < 1000; i++) {
        sum += steps[i % 100 == 0](i);
    }
    return count > 5 ? never(sum) : sum != 1480500;
}
