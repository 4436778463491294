project('liburing', 'c', version: '2.3', license: 'MIT',
  default_options: ['warning_level=0', 'werror=false'])

subdir('liburing')

headers = include_directories('.', 'src/include', is_system: true)
liburing = static_library('uring',
  'src/queue.c', 'src/register.c', 'src/setup.c', 'src/syscall.c',
  c_args: ['-D_GNU_SOURCE', '-DLIBURING_INTERNAL'],
  include_directories: headers,
  pic: true,
)
liburing_dep = declare_dependency(include_directories: headers, link_with: liburing)
