#pragma once

#include <cstdint>
#include <pugixml.hpp>
#include <string>
#include <utility>
#include <vector>

namespace oculax {

struct Series {
  enum Style : std::uint8_t { kLine, kDots, kLineAndDots, kGuide };

  std::string name;  // For the legend, unless empty.
  Style style = kLine;
  std::vector<std::pair<double, double>> points;
};

struct Plot {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Series> series;
};

// Each appends one <svg> element.
void DrawPlot(const Plot& plot, pugi::xml_node parent);
void DrawBars(const std::vector<std::pair<std::string, double>>& shares, pugi::xml_node parent);

}  // namespace oculax
