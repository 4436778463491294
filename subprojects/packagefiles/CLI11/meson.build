project('CLI11', version: '2.1.2', license: 'BSD-3-Clause')

CLI11_dep = declare_dependency(include_directories: include_directories('include', is_system: true))
