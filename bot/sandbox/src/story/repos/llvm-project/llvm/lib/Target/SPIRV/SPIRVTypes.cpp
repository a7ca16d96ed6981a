namespace llvm {

unsigned legalIntegerWidth(unsigned Bits) {
  unsigned Width = 8;
  while (Width < Bits)
    Width *= 2;
  return Width;
}

} // namespace llvm
