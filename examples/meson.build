examples = {}
foreach name : [
  'business_cards',
  'custom_launcher',
  'discovery',
  'heat',
  'ring',
  'spawn',
  'task_farm',
  'two_endpoints',
  'word_count',
  'work_queue',
]
  examples += {name: executable(name, name + '.cpp', dependencies: sideband_dep)}
endforeach
