// Compiled twice, once with `-DTHROWER`. Both halves define the same inline functions, tables and variables.
extern "C" int printf(const char *, ...) noexcept;

struct Base {
    virtual ~Base() = default;
    [[nodiscard]] virtual int code() const { return 1; }
};

template <int N> struct Error : Base {
    [[nodiscard]] int code() const override { return N; }
};

struct Guard {
    const char *name;
    ~Guard() { printf("%s ", name); }
};

inline int serial = printf("once ");
inline thread_local int depth = printf("thread ");

template <class Thrown> [[gnu::noinline]] int throw_unless(int keep) {
    static int calls;
    Guard guard{"inner"};
    switch (keep) {
    case 0: throw Thrown();
    case 1: return printf("a ");
    case 2: return printf("%d ", ++calls);
    case 3: return printf("%s ", guard.name);
    case 4: return ++depth;
    default: return serial;
    }
}

double pass_through(int kind, double x);

#ifdef THROWER
double pass_through(int kind, double x) {
    Guard guard{"outer"};
    // A frame of each shape, with registers of both classes saved.
    volatile char *room = static_cast<char *>(__builtin_alloca(100 + 5000L * kind));
    room[0] = static_cast<char>(throw_unless<int>(2) + throw_unless<int>(4));
    double y = x * x + room[0];
    if (kind == 0) throw_unless<int>(0);
    if (kind == 1) throw_unless<Error<7>>(0);
    if (kind == 2) throw_unless<double>(0);
    return x * y + throw_unless<int>(kind);
}
#else
int main(int argc, char **) {
    double a = argc * 1.5, b = argc * 2.5, c = argc * 3.5;
    long long i = argc * 3LL, j = argc * 5LL, k = argc * 7LL;
    for (int kind = 0; kind < 4; kind++) {
        try {
            try {
                Guard guard{"main"};
                c += pass_through(kind, a) + throw_unless<int>(2) + throw_unless<Error<7>>(4);
            } catch (int) {
                a += b;
                throw;
            }
        } catch (const Base &error) {
            i += error.code();
        } catch (int number) {
            j += number + k;
        } catch (...) {
            b *= c;
        }
        printf("%g %g %g %lld %lld %lld\n", a, b, c, i, j, k++);
    }
}
#endif
