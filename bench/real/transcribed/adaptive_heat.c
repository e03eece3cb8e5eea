/* The rule leaves no room for algebra, so the tuned C is its transcription too. */
#include "../tuned/adaptive_heat.c"
