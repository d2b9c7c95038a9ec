name: napari-hush
display_name: Hush
icon: napari_hush:icon.png
categories: [Image Processing]
contributions:
  commands:
    - id: napari-hush.panel
      title: Denoise with Hush
      python_name: napari_hush.gui.panel:Panel
    - id: napari-hush.batch
      title: Denoise a folder with Hush
      python_name: napari_hush.gui.batch_panel:BatchPanel
    - id: napari-hush.cells
      title: Simulated noisy cells
      python_name: napari_hush.simulate.samples:cells
    - id: napari-hush.repeats
      title: Simulated repeated exposures
      python_name: napari_hush.simulate.samples:repeats
    - id: napari-hush.stack
      title: Simulated two-channel z-stack
      python_name: napari_hush.simulate.samples:stack
  widgets:
    - command: napari-hush.panel
      display_name: Denoise
    - command: napari-hush.batch
      display_name: Denoise a folder
  sample_data:
    - command: napari-hush.cells
      key: cells
      display_name: Noisy cells
    - command: napari-hush.repeats
      key: repeats
      display_name: Repeated exposures
    - command: napari-hush.stack
      key: stack
      display_name: Two-channel z-stack
  menus:
    napari/layers/filter:
      - command: napari-hush.panel
      - command: napari-hush.batch
