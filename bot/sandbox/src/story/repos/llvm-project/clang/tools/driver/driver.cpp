#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
  if (argc == 2 && strcmp(argv[1], "-print-resource-dir") == 0) {
    puts(RESOURCE_DIR);
    return 0;
  }
  fputs("usage: clang -print-resource-dir\n", stderr);
  return 2;
}
