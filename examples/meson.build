examples = {}
foreach name : [
  'business_cards',
  'custom_launcher',
  'discovery',
  'heat',
  'ring',
  'saved_threads',
  'spawn',
  'task_farm',
  'threads',
  'tour',
  'two_endpoints',
  'word_count',
  'work_queue',
]
  examples += {name: executable(name, name + '.cpp', dependencies: sideband_dep)}
endforeach

if compiler.has_header('asio/io_context.hpp', required: get_option('asio'))
  examples += {'inside_asio': executable('inside_asio', 'inside_asio.cpp', dependencies: [sideband_dep, threads_dep])}
endif

openmpi_dep = dependency('ompi-c', required: get_option('openmpi'), include_type: 'system')
if openmpi_dep.found()
  examples += {'beside_mpi': executable('beside_mpi', 'beside_mpi.cpp',
    cpp_args: '-DOMPI_SKIP_MPICXX',
    dependencies: [sideband_dep, openmpi_dep],
  )}
endif
