/* Ordinary code for `debug_values.rs`, in shapes that the passes rewrite. No line runs very often. */

#define APART __attribute__((noinline))

struct point { int x, y; };
struct span { long first, last; short step; unsigned char tag; };

volatile int seed = 7;
volatile long sink;
int table[24], other[24];

APART void use(long value) {
    sink = value;
}

APART void advance(int *counter) {
    *counter += seed;
}

static int clamp(int value, int low, int high) {
    if (value < low)
        value = low;
    else if (value > high)
        value = high;
    return value;
}

static struct point moved(struct point from, int distance) {
    struct point to = from;
    to.x += distance;
    to.y -= distance * 2;
    return to;
}

APART unsigned divisor(unsigned a, unsigned b) {
    while (b != 0) {
        unsigned rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

APART long power(long base, int exponent, long product) {
    if (exponent == 0)
        return product;
    use(base);
    return power(base, exponent - 1, product * base);
}

APART int vectorized(int count, int scale) {
    int sum = 0;
    int last = -1;
    for (int i = 0; i < count; i++) {
        int scaled = table[i] * scale;
        other[i] = scaled + i;
        sum += scaled;
        last = i;
    }
    use(sum);
    return sum + last;
}

APART int unrolled(int start) {
    int hash = start;
    for (int round = 0; round < 4; round++) {
        int shifted = hash << 3;
        hash = shifted ^ round;
        use(hash);
    }
    return hash;
}

APART void filled(int count) {
    int done = 0;
    while (done < count) {
        other[done] = 0;
        done++;
    }
    use(count);
}

APART int unswitched(int count, int is_signed) {
    int total = 100;
    for (int i = 0; i < count; i++) {
        int step = 1;
        if (is_signed)
            step = -table[i];
        else
            use(i);
        total += step;
    }
    return total;
}

APART int threaded(int input) {
    int state = 0;
    int unread = 5;
    if (input > 3) {
        state = 1;
        unread = 6;
        use(input);
    }
    if (state) {
        unread = 7;
        use(2);
    } else {
        use(3);
    }
    if (input & 1)
        unread = 8;
    use(4);
    return state;
}

APART int machine(const int *code, int length) {
    int top = 1;
    int below = 2;
    for (const int *next = code; next < code + length; next++) {
        int operation = *next & 3;
        switch (operation) {
        case 0:
            below = top;
            top = 3;
            break;
        case 1:
            top += below;
            break;
        case 2:
            use(top);
            continue;
        default:
            top = clamp(top * 5, 2, 40);
        }
        use(below);
    }
    return top;
}

APART long narrowed(unsigned wide, signed char small) {
    unsigned masked = wide | 0x5500;
    unsigned sum = masked + 0x10000;
    unsigned char low = sum;
    long extended = small;
    int is_odd = wide & 1;
    _Bool is_large = wide > 100;
    use(low);
    short half = extended * 3;
    use(half);
    return low + is_odd + is_large;
}

APART long aggregates(int a, int b) {
    struct point start = {a, b};
    struct point end = moved(start, 3);
    struct span span = {end.x, end.y, 2, 9};
    int pair[2] = {a + 1, b + 2};
    use(span.first);
    span.last += pair[1];
    pair[0] = 0;
    use(span.last);
    return span.step + pair[0];
}

APART int in_memory(int start) {
    int counter = start;
    advance(&counter);
    counter = 50;
    use(1);
    counter = 60;
    advance(&counter);
    {
        int first[3] = {1, 2, start};
        advance(&first[1]);
        first[0] = 4;
        use(first[1]);
    }
    {
        int second[3] = {start, 8, 9};
        advance(second);
        use(second[0]);
    }
    int result = counter;
    counter = 0;
    use(result);
    return result;
}

APART double floats(double x, float y) {
    double square = x * x;
    float twice = y + y;
    use(square);
    square -= twice;
    use(twice);
    return square;
}

APART long crowded(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
    long ab = a * b;
    long cd = c * d;
    long ef = e * f;
    long gh = g * h;
    use(ab);
    long ij = i * j + ab;
    use(cd + ef);
    a = gh - ij;
    use(a);
    return a + b + c + d + e + ab + cd + ef + gh;
}

APART void sorted(int *items, int count) {
    for (int end = 1; end < count; end++) {
        int item = items[end];
        int hole = end;
        while (hole > 0 && items[hole - 1] > item) {
            items[hole] = items[hole - 1];
            hole--;
        }
        items[hole] = item;
    }
}

APART int nested(int rows, int columns) {
    int trace = 0;
    for (int row = 0; row < rows; row++) {
        int offset = row * columns;
        for (int column = 0; column < columns; column++) {
            int invariant = rows * 7;
            trace += table[offset + column] + invariant;
        }
    }
    return trace;
}

APART int wide(long a, int count) {
    __int128 product = (__int128)a * 0x123456789abcdef;
    int squares[count];
    for (int i = 0; i < count; i++)
        squares[i] = i * i;
    advance(squares);
    use(product >> 64);
    return squares[1] + (int)product;
}

int main(void) {
    int n = seed;
    for (int i = 0; i < 24; i++)
        table[i] = (i * n + 3) % 11;
    use(divisor(n * 12, 18));
    use(power(n, 3, 1));
    use(vectorized(n + 14, n));
    use(unrolled(n));
    filled(n);
    use(unswitched(n - 3, n & 1));
    use(unswitched(n - 4, n & 8));
    use(threaded(n));
    use(threaded(n - 5));
    use(machine(table, n + 2));
    use(narrowed(n * 1000, -n));
    use(aggregates(n, n + 4));
    use(in_memory(n));
    use(floats(n, n + 0.5f));
    use(crowded(n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7, n + 8, n + 9));
    sorted(table, n);
    use(nested(n - 4, n - 2));
    use(wide(n * 100000, n - 4));
    return 0;
}
