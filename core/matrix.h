#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace oculax {

// Rows of features. NaN marks a missing value.
struct Matrix {
  std::size_t columns = 0;
  std::size_t rows = 0;
  std::vector<double> values;  // Row-major.

  std::span<const double> operator[](std::size_t row) const {
    return std::span(values).subspan(row * columns, columns);
  }

  void Append(std::span<const double> row) {
    columns = row.size();
    values.insert(values.end(), row.begin(), row.end());
    ++rows;
  }

  std::vector<double> Column(std::size_t column) const {
    std::vector<double> picked(rows);
    for (std::size_t row = 0; row < rows; ++row) picked[row] = (*this)[row][column];
    return picked;
  }
};

using Indices = std::vector<std::size_t>;

template <typename Values>
auto Pick(const Values& values, const Indices& indices) {
  std::vector<typename Values::value_type> picked;
  picked.reserve(indices.size());
  for (const std::size_t index : indices) picked.push_back(values[index]);
  return picked;
}

inline Matrix Pick(const Matrix& matrix, const Indices& rows) {
  Matrix picked{.columns = matrix.columns};
  picked.values.reserve(rows.size() * matrix.columns);
  for (const std::size_t row : rows) picked.Append(matrix[row]);
  return picked;
}

// The indices below `count` for which `keep` holds.
template <typename Predicate>
Indices Where(std::size_t count, const Predicate& keep) {
  Indices kept;
  for (std::size_t i = 0; i < count; ++i) {
    if (keep(i)) kept.push_back(i);
  }
  return kept;
}

struct LinearFit {
  double intercept = 0;
  std::vector<double> coefficients;

  double operator()(std::span<const double> row) const {
    double sum = intercept;
    for (std::size_t i = 0; i < coefficients.size(); ++i) sum += coefficients[i] * row[i];
    return sum;
  }
};

}  // namespace oculax
