examples = {}
foreach name : ['custom_launcher', 'ring', 'spawn', 'task_farm', 'two_endpoints', 'word_count']
  examples += {name: executable(name, name + '.cpp', dependencies: sideband_dep)}
endforeach
