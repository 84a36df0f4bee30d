// Exceptions, virtual tables, templates and static constructors.
#include <stdexcept>
#include <vector>

namespace shapes {
struct Shape {
    virtual ~Shape() = default;
    virtual double area() const = 0;
    static inline int count = 0;
};

struct Square : virtual Shape {
    double side = ++count;
    double area() const override { return side * side; }
};
}

thread_local std::vector<shapes::Square> squares(2);

double measure(int index, double (shapes::Shape::*how)() const, double &&otherwise) noexcept {
    static const shapes::Square unit;
    try {
        return (squares.at(index).*how)();
    } catch (const std::out_of_range &) {
        return unit.area();
    } catch (...) {
        return otherwise;
    }
}
