#pragma once

// CMakeLists.txt reads this line.
#define OCULAX_VERSION "0.3.0"
