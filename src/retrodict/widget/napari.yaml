name: retrodict
display_name: retrodict
categories: ["Image Processing"]
contributions:
  commands:
    - id: retrodict.deconvolve
      title: Deconvolve the selected layer
      python_name: retrodict.widget.panel:DeconvolvePanel
  widgets:
    - command: retrodict.deconvolve
      display_name: Deconvolve
