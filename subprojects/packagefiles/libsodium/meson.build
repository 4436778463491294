project('libsodium', 'c', version: '1.0.18', license: 'ISC',
  default_options: ['warning_level=0', 'werror=false'])

cc = meson.get_compiler('c')

# What upstream's configure script finds on any Linux with GCC or Clang.
features = [
  'ATOMIC_OPS', 'C_VARARRAYS', 'EXPLICIT_BZERO', 'GETPID', 'GETRANDOM', 'INLINE_ASM', 'MADVISE',
  'MLOCK', 'MMAP', 'MPROTECT', 'NANOSLEEP', 'POSIX_MEMALIGN', 'PTHREAD', 'SYS_MMAN_H',
  'SYS_RANDOM_H', 'WEAK_SYMBOLS',
]
if cc.get_define('__SIZEOF_INT128__') != ''
  features += 'TI_MODE'
endif
if host_machine.cpu_family() == 'x86_64'
  # Safe on any such processor: the library picks among its vector kernels at run time.
  features += [
    'AVX2INTRIN_H', 'AVXINTRIN_H', 'AVX_ASM', 'CPUID', 'EMMINTRIN_H', 'MMINTRIN_H', 'PMMINTRIN_H',
    'SMMINTRIN_H', 'TMMINTRIN_H', 'WMMINTRIN_H',
  ]
endif

flags = [
  '-D_GNU_SOURCE', '-DCONFIGURED', '-DNATIVE_@0@_ENDIAN'.format(host_machine.endian().to_upper()),
  '-fno-strict-aliasing', '-fno-strict-overflow',
]
foreach feature : features
  flags += '-DHAVE_' + feature
endforeach

# The release is pinned, so the list cannot go stale. The one assembly file includes its siblings.
sources = run_command('find', 'src/libsodium', '-name', '*.c', '-o', '-name', 'sandy2x.S',
  check: true).stdout().split()

subdir('sodium')

headers = include_directories('.', 'src/libsodium/include', is_system: true)
libsodium = static_library('sodium', sources,
  c_args: flags + cc.get_supported_arguments('-Wa,--noexecstack'),
  dependencies: dependency('threads'),
  include_directories: include_directories('sodium', 'src/libsodium/include/sodium'),
  pic: true,
)
libsodium_dep = declare_dependency(include_directories: headers, link_with: libsodium)
