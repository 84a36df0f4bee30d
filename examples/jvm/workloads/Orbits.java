/** Floating point: bodies under gravity, with fields and with immutable vectors. */
public class Orbits {
    record Vector(double x, double y, double z) {
        Vector plus(Vector other) { return new Vector(x + other.x, y + other.y, z + other.z); }
        Vector times(double factor) { return new Vector(x * factor, y * factor, z * factor); }
        double dot(Vector other) { return x * other.x + y * other.y + z * other.z; }
    }

    static final class Body {
        double x, y, z, vx, vy, vz, mass;

        Vector position() { return new Vector(x, y, z); }
    }

    static void advance(Body[] bodies, double time) {
        for (int i = 0; i < bodies.length; i++) {
            Body a = bodies[i];
            for (int j = i + 1; j < bodies.length; j++) {
                Body b = bodies[j];
                double dx = a.x - b.x, dy = a.y - b.y, dz = a.z - b.z, squared = dx * dx + dy * dy + dz * dz;
                double pull = time / (squared * Math.sqrt(squared));
                a.vx -= dx * b.mass * pull;
                a.vy -= dy * b.mass * pull;
                a.vz -= dz * b.mass * pull;
                b.vx += dx * a.mass * pull;
                b.vy += dy * a.mass * pull;
                b.vz += dz * a.mass * pull;
            }
        }
        for (Body body : bodies) {
            body.x += time * body.vx;
            body.y += time * body.vy;
            body.z += time * body.vz;
        }
    }

    static double spread(Body[] bodies) {
        double sum = 0;
        for (Body body : bodies) {
            Vector offset = body.position().plus(bodies[0].position().times(-1));
            sum += body.mass * offset.dot(offset);
        }
        return sum;
    }

    public static void main(String[] args) {
        Body[] bodies = new Body[8];
        for (int i = 0; i < bodies.length; i++) {
            Body body = bodies[i] = new Body();
            body.x = 2 * i;
            body.z = 0.01 * i;
            body.vy = i == 0 ? 0 : Math.sqrt(20.0 / i);
            body.mass = i == 0 ? 40 : 0.001 * i;
        }
        Workload.measure(args, () -> {
            double sum = 0;
            for (int step = 0; step < 150_000; step++) {
                advance(bodies, 0.001);
                sum += spread(bodies);
            }
            return Double.doubleToLongBits(sum);
        });
    }
}
