name: keyword_model
build:
  cmake: .
  kconfig: Kconfig
