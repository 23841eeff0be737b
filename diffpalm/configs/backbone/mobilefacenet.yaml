# MobileFaceNet at double width
name: mobilefacenet
