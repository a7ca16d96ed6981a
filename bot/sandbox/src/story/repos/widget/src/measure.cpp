#include "widget.h"

#include <cstdio>

int main() { std::printf("%d\n", area(Widget{6, 7})); }
