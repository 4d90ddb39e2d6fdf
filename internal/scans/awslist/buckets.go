package awslist

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"cmpd/internal/driver"
	"cmpd/internal/scans/listing"
)

const bucketType = "aws_s3_bucket"

// The calls for buckets, as an IAM policy has them.
const (
	listBuckets    = "s3:ListAllMyBuckets"
	bucketLocation = "s3:GetBucketLocation"
	bucketTagging  = "s3:GetBucketTagging"
)

// buckets are read with the SDK's client, which cmpd has anyway, and which knows the host of each.
var buckets = kind{
	Type: listing.Type{Name: bucketType, Aliases: []string{"AWS::S3::Bucket"}},
	finish: func(c *client, r *driver.Resource) {
		_, domain := c.route.Partition()
		r.Attributes["bucket"] = r.ID
		r.Attributes["bucket_regional_domain_name"] = r.ID + ".s3." + c.route.Region + "." + domain
	},
}

// findBuckets asks for those of the region. What stands in for S3 may give all, and not say where they are.
func findBuckets(ctx context.Context, c *client) (found []attributes, err error) {
	input := &s3.ListBucketsInput{BucketRegion: &c.route.Region, MaxBuckets: aws.Int32(1000)}
	err = eachPage(listBuckets, func(token string) (string, error) {
		if token != "" {
			input.ContinuationToken = &token
		}
		page, err := persist(ctx, c, listBuckets, func(ctx context.Context) (*s3.ListBucketsOutput, error) {
			page, err := c.s3.ListBuckets(ctx, input)
			if err == nil && page.Owner == nil && page.Buckets == nil {
				return nil, errNotFromAWS
			}
			return page, err
		})
		if err != nil {
			return "", err
		}
		for _, bucket := range page.Buckets {
			name, region := aws.ToString(bucket.Name), aws.ToString(bucket.BucketRegion)
			found = append(found, attributes{"id": name, "region": region})
		}
		return aws.ToString(page.ContinuationToken), nil
	})
	return found, err
}

func describeBucket(ctx context.Context, c *client, a attributes) error {
	err := readBucket(ctx, c, a)
	if hasCode(err, "NoSuchBucket") {
		return errNotHere
	}
	return err
}

func readBucket(ctx context.Context, c *client, a attributes) (err error) {
	name, region := a.text("id"), a.text("region")
	if region == "" {
		if region, err = regionOf(ctx, c, name); err != nil {
			return err
		}
	}
	if region != c.route.Region {
		return errNotHere
	}
	partition, _ := c.route.Partition()
	a["arn"] = "arn:" + partition + ":s3:::" + name
	tagging, err := persist(ctx, c, bucketTagging, func(ctx context.Context) (*s3.GetBucketTaggingOutput, error) {
		return c.s3.GetBucketTagging(ctx, &s3.GetBucketTaggingInput{Bucket: &name})
	})
	read := map[string]string{}
	switch {
	case err == nil:
		for _, tag := range tagging.TagSet {
			read[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
		}
	case !hasCode(err, "NoSuchTagSet"):
		return err
	}
	a.addTags(read)
	return nil
}

func regionOf(ctx context.Context, c *client, bucket string) (string, error) {
	answer, err := persist(ctx, c, bucketLocation, func(ctx context.Context) (*s3.GetBucketLocationOutput, error) {
		return c.s3.GetBucketLocation(ctx, &s3.GetBucketLocationInput{Bucket: &bucket})
	})
	switch {
	case err != nil:
		return "", err
	case answer.LocationConstraint == types.BucketLocationConstraintEu:
		return "eu-west-1", nil
	}
	return cmp.Or(string(answer.LocationConstraint), "us-east-1"), nil
}
