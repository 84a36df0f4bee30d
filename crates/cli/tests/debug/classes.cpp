#include <vector>

namespace shapes {
struct Named { const char *name = "unit"; };
struct Shape : virtual Named {
    virtual int corners() const { return 4; }
    virtual int area() const = 0;
    static constexpr int dimensions = 2;
};
enum class Fill : unsigned char { None, Solid = 200 };

template <typename T, int Scale> class Square : public Shape {
    T side;
    Fill fill = Fill::Solid;

  public:
    explicit Square(T side) : side(side) {}
    int area() const override {
        int result = side * side * Scale;
        return result; // STOP
    }
};
} // namespace shapes

using namespace shapes;

int measure(const Shape &shape, std::vector<int> extra) { return shape.area() + extra[1]; }

int main() { return measure(Square<short, -2>(3), {7, 18}); }

// (gdb) backtrace
// shapes::Square<short, -2>::area (this=0x
// (gdb) print result
// = -18
// (gdb) print *this
// side = 3, fill = shapes::Fill::Solid
// (gdb) print name
// "unit"
// (gdb) print dimensions
// = 2
// (gdb) up
// (gdb) info vtbl shape
// <shapes::Shape::corners() const>
// [1]: 0x
// <shapes::Square<short, -2>::area() const>
// (gdb) ptype Shape
// type = struct shapes::Shape : public virtual shapes::Named {
// virtual int area(void) const;
