# insightface's tiny vision transformer
name: vit
