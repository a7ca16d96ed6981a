namespace llvm {

bool isSupportedGPU(unsigned SM) { return SM >= 50; }

unsigned minimumPTXVersion(unsigned SM) {
  if (SM >= 80)
    return 70;
  return 63;
}

} // namespace llvm
