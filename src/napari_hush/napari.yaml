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
    - id: napari-hush.read
      title: Open with calibration
      python_name: napari_hush.gui.opening:get_reader
    - id: napari-hush.write
      title: Save with calibration
      python_name: napari_hush.gui.saving:write_layers
    - id: napari-hush.cells
      title: Simulated noisy cells
      python_name: napari_hush.gui.samples:cells
    - id: napari-hush.repeats
      title: Simulated repeated exposures
      python_name: napari_hush.gui.samples:repeats
    - id: napari-hush.stack
      title: Simulated two-channel z-stack
      python_name: napari_hush.gui.samples:stack
    - id: napari-hush.movie
      title: Simulated calcium movie
      python_name: napari_hush.gui.samples:movie
  readers:
    - command: napari-hush.read
      accepts_directories: true
      filename_patterns: [
        "*.tif", "*.tiff", "*.btf", "*.tf2", "*.tf8", "*.lsm", "*.stk", "*.svs", "*.zarr",
        "*.nd2", "*.czi", "*.lif", "*.h5", "*.hdf5", "*.hdf", "*.nwb", "*.ims", "*.nd", "*.avi",
        "*.mp4", "*.mov", "*.mkv", "*.png", "*.jpg", "*.jpeg", "*.npy", "*.mrc", "*.mrcs",
        "*.st", "*.rec", "*.ali", "*.dv", "*.r3d",
      ]
  writers:
    - command: napari-hush.write
      display_name: calibrated image
      # Whatever napari saves by itself must stay napari's. npe2 prefers the longest suffix, so
      # ".ome.tif" is not listed, and then the writer with the fewest layer types, so a second one
      # is. It is "surface" because napari has no writer for that.
      layer_types: ["image+", "surface?"]
      filename_extensions: [".tif", ".tiff", ".zarr", ".h5", ".hdf5", ".mrc"]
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
    - command: napari-hush.movie
      key: movie
      display_name: Calcium movie
  menus:
    napari/layers/filter:
      - command: napari-hush.panel
      - command: napari-hush.batch
