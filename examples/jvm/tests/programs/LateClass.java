/** Classes that are loaded under compiled frames, which had assumed that there were none such. */
public class LateClass {
    static class Shape {
        int area() { return 1; }
    }

    static class Square extends Shape {
        int area() { return 1000; }
    }

    interface Scale {
        default double factor() { return 0.5; }
    }

    static class Half implements Scale {}

    static class Triple implements Scale {
        public double factor() { return 3; }
    }

    static class Animal {
        long legs() { return 4; }
    }

    static class Spider extends Animal {
        long legs() { return 8; }
    }

    record Pair(int first, long second) {}

    /** It has too many implementations to be inlined, so its callers are still compiled when a class is loaded. */
    interface Step {
        double take(int turn);
    }

    static Shape shape = new Shape();
    static Scale scale = new Half();
    static Animal animal = new Animal();
    static final Step[] STEPS = {
        turn -> 1, turn -> 2, turn -> 3, turn -> 4,
        turn -> {
            if (turn == 20_004) shape = new Square();
            if (turn == 40_004) scale = new Triple();
            if (turn == 60_004) {
                animal = new Spider();
                throw new IllegalStateException();
            }
            return 0.25;
        },
    };

    static double step(int turn) {
        Pair pair = new Pair(turn, 2L * turn);
        double taken;
        try {
            taken = STEPS[turn % 5].take(turn);
        } catch (IllegalStateException exception) {
            taken = -1;
        }
        return taken + shape.area() * scale.factor() + animal.legs() + pair.second() % 3;
    }

    static double deeply(int depth, int turn) {
        return depth == 0 ? step(turn) : deeply(depth - 1, turn) + shape.area();
    }

    public static void main(String[] args) {
        double sum = 0;
        for (int turn = 0; turn < 70_000; turn += turn % 20_000 == 100 ? 18_000 : 1) {
            sum += deeply(turn % 7, turn);
            if (turn % 20_000 == 4) System.out.println(sum);
        }
        System.out.println(sum);
    }
}
