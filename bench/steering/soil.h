// Unsaturated flow in van Genuchten's soil, with ten calls of `pow` for a cell.
// This is both CARPET and C.
#include <math.h>

double suction(double wet) { return pow(pow(wet, -1 / m) - 1, 1 - m); }

double conductivity(double wet) { return pow(wet, links) * pow(1 - pow(1 - pow(wet, 1 / m), m), power); }

double next(double wet, double above, double below, double beside)
{
  double pull = suction(wet) - suction((above + below + beside) / 6);
  return wet + dt * (conductivity(wet) * pull + pow(above, 4 + m) - pow(wet, 4 + m));
}
