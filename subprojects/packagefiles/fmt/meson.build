project('fmt', 'cpp', version: '9.1.0', license: 'MIT',
  default_options: ['warning_level=0', 'werror=false'])

headers = include_directories('include', is_system: true)
fmt = static_library('fmt', 'src/format.cc', 'src/os.cc', include_directories: headers, pic: true)
fmt_dep = declare_dependency(include_directories: headers, link_with: fmt)
