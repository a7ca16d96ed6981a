#include <bits/c++config.h>

__global__ void kernel() {}

int main() { kernel(); }
