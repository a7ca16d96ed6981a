#include "widget.h"

int area(const Widget &widget) { return widget.width * widget.height; }
