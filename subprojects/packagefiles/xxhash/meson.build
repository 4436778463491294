project('xxhash', version: '0.8.1', license: 'BSD-2-Clause')

xxhash_dep = declare_dependency(include_directories: include_directories('.', is_system: true))
