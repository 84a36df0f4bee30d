// Dense linear algebra, array expressions and small fixed-size geometry.

#include <Eigen/Dense>
#include <Eigen/Geometry>
#include <cstdio>
#include <cstdlib>

using namespace Eigen;

static double solve_systems() {
  const int size = 200;
  const MatrixXd identity = MatrixXd::Identity(size, size);
  double sum = 0;
  for (int round = 0; round < 30; round++) {
    const MatrixXd a = MatrixXd::Random(size, size) + size * identity;
    const MatrixXd b = MatrixXd::Random(size, size) + size * identity;
    const VectorXd v = VectorXd::Random(size);
    const MatrixXd product = a * b + a.transpose();
    const MatrixXd positive = a * a.transpose() + identity;
    sum += product.partialPivLu().solve(v).norm();
    sum += positive.llt().solve(v).norm();
    sum += a.householderQr().solve(v).norm();
  }
  return sum;
}

static double map_arrays() {
  const ArrayXf x = ArrayXf::LinSpaced(100000, 0, 1);
  double sum = 0;
  for (int round = 0; round < 1000; round++) {
    sum += (x.exp() * x + (x + static_cast<float>(round)).sqrt()).sum();
  }
  return sum;
}

// Both iterations converge, so rounding leaves no trace in what is printed.
static double transform() {
  Matrix4f m = Matrix4f::Random();
  Vector3f w(1, 2, 3);
  const Quaternionf turn = Quaternionf(0.9F, 0.1F, 0.2F, 0.3F).normalized();
  for (int round = 0; round < 3000000; round++) {
    m = (m * m.transpose() + Matrix4f::Identity()).inverse();
    w = ((turn * w).cross(Vector3f(1, 1, 0)) + Vector3f(0, 4, 8)).normalized();
  }
  return m.sum() + w.sum();
}

int main() {
  std::srand(1);
  std::printf("%.4g\n", solve_systems());
  std::printf("%.4g\n", map_arrays());
  std::printf("%.4g\n", transform());
}
