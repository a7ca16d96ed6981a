#pragma once

struct Widget {
  int width;
  int height;
};

int area(const Widget &widget);
