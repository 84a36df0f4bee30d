// Trained without arguments. With one, it takes the paths that never ran: a case of a jump table, a throw from
// a cold part, and a catch in one.
#include <cstdio>
#include <stdexcept>

struct Guard {
    int id;
    ~Guard() {
        if (id > 900) {
            std::printf("guard %d\n", id);
        }
    }
};

__attribute__((noinline)) int pick(int kind, int value) {
    const Guard guard{value};
    switch (kind) {
    case 0: return value + 3;
    case 1: return value * 5;
    case 2: return value / 7;
    case 3: return value ^ 11;
    case 4: return value % 13;
    case 5: std::printf("%d %d %d\n", kind, value, value * value); return value - 17;
    default: throw std::out_of_range("kind");
    }
}

int main(int count, char **) {
    int sum = 0;
    for (int turn = 0; turn < 900 + 9 * (count - 1); turn++) {
        try {
            sum += pick(turn < 900 ? turn % 5 : turn % 7, turn);
        } catch (const std::exception &error) {
            std::printf("%s at %d, after %d\n", error.what(), turn, sum);
            sum += pick(5, sum % 100);
        }
    }
    std::printf("%d\n", sum);
}
